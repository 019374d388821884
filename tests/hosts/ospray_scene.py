"""Path-traces spheres with OSPRay, whose own denoiser module then calls Open Image Denoise."""

import ctypes as c
import sys

import numpy as np
from host import HEIGHT, WIDTH, measure

DATA = 0x8000000 + 100
MODEL, IMAGE_OPERATION, INSTANCE, LIGHT, MATERIAL = (DATA + step for step in (4, 7, 8, 9, 10))
FLOAT, VEC3F, RGBA32F, FINISHED = 6000, 6002, 3, 100000
COLOR, NORMAL, ALBEDO = 1, 16, 32

library = c.CDLL(f"{sys.prefix}/lib/libospray.so.3", c.RTLD_GLOBAL)
borrowed = []


def osp(name, *arguments):
    function = getattr(library, "osp" + name)
    function.restype = c.c_void_p
    return c.c_void_p(function(*(value.encode() if isinstance(value, str) else value for value in arguments)))


def pointer(values, dtype):
    borrowed.append(np.ascontiguousarray(values, dtype))
    return c.c_void_p(borrowed[-1].ctypes.data)


def array(kind, items):
    values = pointer(items, "f4") if kind < DATA else pointer([item.value for item in items], "u8")
    sizes = map(c.c_int64, [len(items), 0, 1, 0, 1, 0])
    return DATA, osp("NewSharedData", values, kind, *sizes, None, None)


def commit(handle, **parameters):
    for name, (kind, value) in parameters.items():
        memory = pointer(value, "f4") if kind < DATA else c.byref(value)
        osp("SetParam", handle, name.replace("_", "."), kind, memory)
    osp("Commit", handle)
    return handle


def sphere(centre, radius, colour):
    shape = commit(
        osp("NewGeometry", "sphere"), sphere_position=array(VEC3F, [centre]), radius=(FLOAT, radius)
    )
    material = commit(osp("NewMaterial", "obj"), kd=(VEC3F, colour))
    return commit(osp("NewGeometricModel", shape), material=(MATERIAL, material))


def render(denoises):
    frame = osp("NewFrameBuffer", WIDTH, HEIGHT, RGBA32F, COLOR | NORMAL | ALBEDO)
    commit(frame, **({"imageOperation": array(IMAGE_OPERATION, [denoiser])} if denoises else {}))
    osp("Wait", osp("RenderFrame", frame, renderer, camera, world), FINISHED)
    pixels = c.cast(osp("MapFrameBuffer", frame, COLOR), c.POINTER(c.c_float))
    return np.ctypeslib.as_array(pixels, (HEIGHT, WIDTH, 4))[::-1].copy()


assert not osp("Init", None, None)
assert not osp("LoadModule", "denoiser")
denoiser = commit(osp("NewImageOperation", "denoiser"))
models = [sphere([0, -101, 0], 100, [0.7, 0.7, 0.7])]
models += [sphere([2.1 * i - 2.1, 0, 6], 1, 0.1 + 0.7 * np.eye(3)[i]) for i in range(3)]
instance = commit(osp("NewInstance", commit(osp("NewGroup"), geometry=array(MODEL, models))))
sky = commit(osp("NewLight", "ambient"))
world = commit(osp("NewWorld"), instance=array(INSTANCE, [instance]), light=array(LIGHT, [sky]))
camera = commit(osp("NewCamera", "perspective"), aspect=(FLOAT, WIDTH / HEIGHT))
renderer = commit(osp("NewRenderer", "pathtracer"))
measure(render)
