"""Renders with Cycles and its default denoising: guides, accurate prefiltering and high quality."""

import tempfile

import bpy
import numpy as np
from host import HEIGHT, WIDTH, measure


def render(denoises):
    scene.cycles.use_denoising = denoises
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath = folder + "/frame.exr"
        bpy.ops.render.render(write_still=True)
        pixels = np.empty(HEIGHT * WIDTH * 4, "f4")
        bpy.data.images.load(scene.render.filepath).pixels.foreach_get(pixels)
    return pixels.reshape(HEIGHT, WIDTH, 4)[::-1]


bpy.data.objects.remove(bpy.data.objects["Cube"])
bpy.ops.mesh.primitive_plane_add(size=40, location=(0, 0, -1.2))
bpy.ops.mesh.primitive_monkey_add(size=3, rotation=(0, 0, 0.5))
bpy.data.lights["Light"].shadow_soft_size = 2
scene = bpy.context.scene
scene.render.engine = "CYCLES"
scene.cycles.samples = 1
scene.render.resolution_x, scene.render.resolution_y = WIDTH, HEIGHT
scene.render.image_settings.file_format = "OPEN_EXR"
scene.render.image_settings.exr_codec = "NONE"
measure(render)
