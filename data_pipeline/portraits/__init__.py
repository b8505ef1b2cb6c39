"""Fits a 3D bust to a single portrait, and renders it from other angles.

Lengths are in centimetres: x to the image's right, y up, and z towards the camera.
"""
