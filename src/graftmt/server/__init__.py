"""The HTTP server: LibreTranslate's protocol, and a page."""
