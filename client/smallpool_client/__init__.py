"""What runs at a business."""
