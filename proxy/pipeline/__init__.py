"""The core: the five phases of a request. It names no feature and no wire format."""
