"""What crosses a boundary: typed records and the class tree."""
