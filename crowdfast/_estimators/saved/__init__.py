"""The format of saved models, which stands apart from the classes that it is read into."""
