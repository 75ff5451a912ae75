"""A reader for each format of CAN log. Each yields the frames whose ids are wanted.

python-can's readers build a message for every frame, end at the first damaged line, and lose
negative times and symbolic names. So it reads only MF4, and the others are tested equal to it.
"""
