"""What a user of OpenCV would write for the same jobs. Only OpenCV's own calls are timed."""
