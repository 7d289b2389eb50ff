"""Connected sets of names."""


class Groups:
    """A union-find over strings; a name never joined to another is a group of its own."""

    def __init__(self) -> None:
        self._parent: dict[str, str] = {}

    def find(self, name: str) -> str:
        """The name that stands for this one's group."""
        parent = self._parent
        while name in parent:
            above = parent[name]
            parent[name] = name = parent.get(above, above)
        return name

    def join(self, first: str, second: str) -> None:
        """Make two groups one."""
        if first != second:
            first, second = self.find(first), self.find(second)
            if first != second:
                self._parent[first] = second
