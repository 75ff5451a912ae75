"""What a model was trained on. Every model made from it inherits these terms."""

from foreglance.documents import Document

SOURCE = "source.json"  # in a folder of extracted data, its DataSource


class DataSource(Document):
    name: str
    credit: str
    terms: str
    commercial_use: bool
