"""Pictures: from a file's bytes to pixels, and from pixels to features."""
