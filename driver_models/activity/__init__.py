"""Recognising what the driver is doing, from one small picture of the cabin."""
