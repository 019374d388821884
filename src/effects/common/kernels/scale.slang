// The scale of an image without light is 0, and reads as 1.
float usable(float scale) { return scale != 0 ? scale : 1; }
