"""From what a user names, be it a file, a folder, an archive or an object, to the readers."""
