"""Turns the files of a data set into batches on the device."""
