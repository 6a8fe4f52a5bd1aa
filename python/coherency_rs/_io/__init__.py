"""Pictures, videos and folders in, and files out."""
