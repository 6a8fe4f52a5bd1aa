"""COCO files as references and as truth."""
