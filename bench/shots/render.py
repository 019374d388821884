"""Renders the shots on which temporal denoising is measured, with Cycles and no outside assets.

    python render.py FOLDER SHOT frames|references [FRAME...]

It runs in the environment of tests/hosts/blender.yml. Frames are Blender's own multilayer files. References
have many samples and other seeds, and score.py denoises them.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy

Point = tuple[float, float, float]

scene = bpy.context.scene
KEYED_FRAMES = range(-1, 15)  # Beyond both ends of every shot, so that the outer frames have vectors.


def material(color: Point, pattern: str = "", scale: float = 1, **inputs: float) -> Any:
    made = bpy.data.materials.new("material")
    tree = made.node_tree
    surface = tree.nodes["Principled BSDF"]
    surface.inputs["Base Color"].default_value = (*color, 1)
    for name, value in {"Roughness": 0.8, **inputs}.items():
        surface.inputs[name.replace("_", " ")].default_value = value
    if pattern:
        texture, place = tree.nodes.new("ShaderNodeTex" + pattern), tree.nodes.new("ShaderNodeMapping")
        texture.inputs["Scale"].default_value = scale
        if "Color1" in texture.inputs:
            texture.inputs["Color1"].default_value = (*color, 1)
            texture.inputs["Color2"].default_value = (*(0.35 * c for c in color), 1)
        place.inputs["Location"].default_value = (0.011, 0.023, 0.031)  # No face lies between two cells.
        tree.links.new(tree.nodes.new("ShaderNodeTexCoord").outputs["Object"], place.inputs[0])
        tree.links.new(place.outputs[0], texture.inputs["Vector"])
        tree.links.new(texture.outputs["Color"], surface.inputs["Base Color"])
    return made


def solid(kind: str, surface: Any, center: Point, radii: Point) -> Any:
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(location=center)
    made = bpy.context.object
    for vertex in made.data.vertices:
        vertex.co = [a * b for a, b in zip(vertex.co, radii, strict=True)]
    made.data.materials.append(surface)
    if kind in ("uv_sphere", "torus", "monkey"):
        made.data.shade_smooth()
    return made


def aim(position: Point, target: Point) -> Point:
    x, y, z = (b - a for a, b in zip(position, target, strict=True))
    return math.atan2(math.hypot(x, y), -z), 0, math.atan2(-x, y)


def lamp(kind: str, position: Point, target: Point, color: Point, **settings: float) -> Any:
    bpy.ops.object.light_add(type=kind, location=position, rotation=aim(position, target))
    made = bpy.context.object
    made.data.color = color
    for name, value in settings.items():
        setattr(made.data, name, value)
    return made


def key(owner: Any, name: str, value: Callable[[int], Any]) -> None:
    for frame in KEYED_FRAMES:
        setattr(owner, name, value(frame))
        owner.keyframe_insert(name, frame=frame)


def film(position: Callable[[int], Point], target: Callable[[int], Point]) -> Any:
    bpy.ops.object.camera_add()
    camera = scene.camera = bpy.context.object
    camera.data.lens = 26
    key(camera, "location", position)
    key(camera, "rotation_euler", lambda frame: aim(position(frame), target(frame)))
    return camera


def set_sky(color: Point) -> None:
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = (*color, 1)


def build_hall(speed: float) -> None:
    """Columns under a ceiling that bounces the light, and a tumbling cube."""
    stone = material((0.7, 0.68, 0.62))
    solid("cube", material((0.6, 0.55, 0.5), "Checker", 1.3, Roughness=0.22), (0, 0, -0.1), (6, 6, 0.1))
    solid("cube", stone, (0, 0, 3.3), (6, 6, 0.1))
    solid("cube", stone, (0, -6, 1.6), (6, 0.1, 1.6))
    solid("cube", material((0.25, 0.4, 0.6), "Checker", 2.2), (0, 4, 1.6), (6, 0.1, 1.6))
    solid("cube", material((0.6, 0.2, 0.15)), (-5, 0, 1.6), (0.1, 6, 1.6))
    solid("cube", material((0.5, 0.5, 0.5), "Magic", 1.2), (5, 0, 1.6), (0.1, 6, 1.6))
    for x in (-3, -1, 1, 3):
        solid("cylinder", stone, (x, -1.2, 1.6), (0.16, 0.16, 1.6))
    solid("uv_sphere", material((0.9, 0.9, 0.9), Metallic=1, Roughness=0.05), (1.9, 1.6, 0.7), (0.7,) * 3)
    solid("monkey", material((0.9, 0.5, 0.3), Metallic=1, Roughness=0.3), (-1.9, 1.2, 0.8), (0.7,) * 3)
    cube = solid("cube", material((0.9, 0.7, 0.1), "Checker", 3, Roughness=0.4), (0, 0, 0), (0.35,) * 3)
    key(cube, "location", lambda f: (speed * (1.6 - 0.28 * f), 0.1, 0.9))
    key(cube, "rotation_euler", lambda f: (0.2 * speed * f, 0.3, 0.15 * speed * f))
    lamp("AREA", (0, -2.5, 2.2), (0, -2.5, 3), (1, 0.95, 0.85), energy=170, size=1.5)
    lamp("SPOT", (3.5, -3, 2.9), (0, 0.5, 0), (1, 0.9, 0.8), energy=500, spot_size=1, shadow_soft_size=0.08)


def build_yard(speed: float, x: float = 0) -> None:
    """A fence, glass and a bouncing ball under an awning, with sky behind."""
    wood = material((0.5, 0.3, 0.15))
    solid("cube", material((0.55, 0.5, 0.42), "Brick", 0.8, Roughness=0.5), (x, 0, -0.1), (12, 8, 0.1))
    solid("cube", material((0.7, 0.7, 0.7), "Voronoi", 2), (x - 2.5, 3.5, 1.3), (3, 0.1, 1.3))
    solid("cube", material((0.8, 0.75, 0.65)), (x - 2, 1.6, 2.65), (3.5, 2, 0.04))
    for slat in range(16):
        solid("cube", wood, (x + 0.8 + 0.35 * slat, 2.5, 0.6), (0.04, 0.03, 0.6))
    for post in (-4, -1.5, 1.2):
        solid("cylinder", wood, (x + post, -0.3, 1.3), (0.06, 0.06, 1.3))
    glass = material((1, 1, 1), Transmission_Weight=1, Roughness=0)
    solid("uv_sphere", glass, (x + 2, 0, 0.55), (0.55,) * 3)
    solid("monkey", material((0.2, 0.55, 0.3), Roughness=0.3), (x - 2.4, 1.5, 0.9), (0.8,) * 3)
    ring = solid("torus", material((0.95, 0.8, 0.5), Metallic=1, Roughness=0.2), (x, 2, 0.9), (0.6,) * 3)
    key(ring, "rotation_euler", lambda f: (1.3, 0, 0.2 * speed * f))
    ball = solid(
        "uv_sphere", material((0.85, 0.1, 0.08), "Checker", 4, Roughness=0.4), (0, 0, 0), (0.35,) * 3
    )
    key(
        ball,
        "location",
        lambda f: (x + speed * (0.25 * f - 1.3), -0.9, 0.35 + abs(math.sin(0.3 * speed * f))),
    )
    key(ball, "rotation_euler", lambda f: (0, 0.4 * speed * f, 0))


def add_daylight() -> None:
    set_sky((0.3, 0.42, 0.65))
    lamp("SUN", (4, -2, 5), (0, 0, 0), (1, 0.93, 0.8), energy=2.2, angle=0.06)


def flash() -> None:
    build_hall(1)
    swelling = lamp("POINT", (-0.6, 2.2, 2.2), (0, 0, 0), (1, 0.7, 0.4), shadow_soft_size=0.15)
    key(swelling.data, "energy", lambda f: 700 if f == 7 else 15 * 1.3 ** min(f, 8))
    film(lambda f: (-0.9 + 0.16 * f, -4.8 + 0.05 * f, 1.4), lambda f: (-1.0 + 0.2 * f, 0, 1.1))


def still() -> None:
    """For the manual's animation: flicker shows best where little moves."""
    build_hall(0.3)
    film(lambda f: (0.3, -4.6, 1.4), lambda f: (0, 0, 1.1))


def cut() -> None:
    build_hall(0.3)
    build_yard(0.4, x=40)
    add_daylight()
    locked = film(lambda f: (0.3, -4.6, 1.4), lambda f: (0, 0, 1.1))
    moving = film(lambda f: (39.5 + 0.03 * f, -5, 1.5), lambda f: (40, 0, 0.9))
    for frame, camera in ((0, locked), (5, moving)):
        scene.timeline_markers.new("cut", frame=frame).camera = camera


def blur() -> None:
    build_yard(0.5)
    add_daylight()
    film(lambda f: (-0.6 + 0.06 * f, -5, 1.5), lambda f: (-0.5 + 0.07 * f, 0, 0.9))


def dusk() -> None:
    build_yard(1)
    set_sky((0.08, 0.11, 0.22))
    lamp("AREA", (-2, 1, 1.9), (-2, 1, 3), (1, 0.8, 0.55), energy=110, size=0.8)
    torch = lamp("SPOT", (3, -3, 3), (0, 0, 0), (0.8, 0.9, 1), spot_size=0.9, shadow_soft_size=0.2)
    key(torch.data, "energy", lambda f: 2400 if f == 5 else 450 + 250 * math.sin(0.7 * f))
    key(torch, "rotation_euler", lambda f: aim((3, -3, 3), (1 - 0.15 * f, 0.5, 0)))
    film(lambda f: (1.2 - 0.2 * f, -4.6, 1.3 + 0.03 * f), lambda f: (0.6 - 0.2 * f, 0, 0.9))


@dataclass
class Shot:
    build: Callable[[], None]
    frames: range
    references: range
    samples: int
    reference_samples: int
    width: int = 320
    has_fixed_seed: bool = False
    has_motion_blur: bool = False


SHOTS = {
    "flash": Shot(flash, range(1, 11), range(4, 10), 8, 160),
    "cut": Shot(cut, range(1, 9), range(3, 8), 4, 96, has_fixed_seed=True),
    "blur": Shot(blur, range(1, 8), range(4, 7), 2, 40, width=960, has_motion_blur=True),
    "still": Shot(still, range(0, 14), range(5, 9), 4, 160),
    "dusk": Shot(dusk, range(1, 10), range(3, 9), 8, 160),
    "clean": Shot(flash, range(2, 11), range(4, 10), 32, 160),
}


def configure(shot: Shot, is_reference: bool) -> None:
    render, cycles, layer = scene.render, scene.cycles, scene.view_layers[0]
    render.engine, render.use_compositing, render.use_motion_blur = "CYCLES", False, shot.has_motion_blur
    render.resolution_x, render.resolution_y = shot.width, shot.width * 9 // 16
    render.image_settings.media_type = "MULTI_LAYER_IMAGE"
    render.image_settings.file_format, render.image_settings.color_depth = "OPEN_EXR_MULTILAYER", "16"
    cycles.use_adaptive_sampling = cycles.use_denoising = cycles.use_light_tree = False
    cycles.caustics_reflective = cycles.caustics_refractive = False
    cycles.max_bounces, cycles.diffuse_bounces = 5, 2
    cycles.samples = shot.reference_samples if is_reference else shot.samples
    layer.cycles.denoising_store_passes = True
    if is_reference:
        return
    if shot.has_motion_blur:
        # Cycles has no vectors where it blurs, so they come from a second view layer.
        layer = scene.view_layers.new("Motion")
        layer.use_motion_blur, layer.samples = False, 1
    layer.use_pass_z = layer.use_pass_vector = True


def main(folder: str, name: str, kind: str, *frames: str) -> None:
    shot, is_reference = SHOTS[name], {"frames": False, "references": True}[kind]
    for thing in list(bpy.data.objects):
        bpy.data.objects.remove(thing)
    shot.build()
    configure(shot, is_reference)
    for frame in [int(frame) for frame in frames] or (shot.references if is_reference else shot.frames):
        scene.cycles.seed = 1000 + frame if is_reference else 0 if shot.has_fixed_seed else frame
        scene.frame_set(frame)
        stem = "converged" if is_reference else "frame"
        scene.render.filepath = str(Path(folder, name, f"{stem}.{frame:04}.exr").resolve())
        bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
