"""What a frame's pixels add to its detections."""
