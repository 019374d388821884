add_image_kernel(cell_luminance cell_luminance PORTABLE)
add_kernel(exposure exposure PORTABLE)
