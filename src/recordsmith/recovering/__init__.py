"""Getting data back: `unpack` and `repair`."""
