"""Where frames come from. `address` needs no video library, so the web server can import it."""
