"""Builds and runs, in pywebnn, the graphs that the page's stand-in records. Prints its port on loopback."""

import base64
import json
import math
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import webnn

context = webnn.ML().create_context(accelerated=False, device_type="cpu")
graphs = []


def resample2d(builder, source, scales, mode="nearest-neighbor", axes=(2, 3)):
    """pywebnn's builder lacks this one. At a whole scale, it repeats each row or column."""
    assert mode == "nearest-neighbor"
    for axis, scale in zip(axes, scales, strict=True):
        shape = source.shape
        slices = builder.reshape(source, [math.prod(shape[: axis + 1]), 1, math.prod(shape[axis + 1 :])])
        shape[axis] *= scale
        source = builder.reshape(builder.concat([slices] * scale, 1), shape)
    return source


def add(builder, operands, op, inputs, options):
    sources = [operands[index] for index in inputs]
    match op:
        case "input":
            return builder.input(options["name"], options["shape"], options["dataType"])
        case "constant":
            values = np.frombuffer(base64.b64decode(options["bytes"]), options["dataType"])
            return builder.constant(values.reshape(options["shape"]))
        case "conv2d":
            names = {"padding": "pads", "inputLayout": "input_layout", "filterLayout": "filter_layout"}
            keywords = {names.get(name, name): value for name, value in options.items()}
            return builder.conv2d(*sources[:2], bias=sources[2] if sources[2:] else None, **keywords)
        case "maxPool2d":
            names = {"padding": "pads", "windowDimensions": "window_dimensions"}
            return builder.max_pool2d(*sources, **{names.get(name, name): v for name, v in options.items()})
        case "relu":
            return builder.relu(*sources)
        case "concat":
            return builder.concat(sources, options["axis"])
        case "resample2d":
            return resample2d(builder, *sources, **options)


def build(recording):
    builder, operands = context.create_graph_builder(), []
    for call in recording["calls"]:
        operands.append(add(builder, operands, **call))
    (source,) = (call["options"] for call in recording["calls"] if call["op"] == "input")
    output = operands[recording["output"]]
    graphs.append((builder.build({"result": output}), source, output.data_type))
    return json.dumps({"id": len(graphs) - 1, "shape": output.shape, "dataType": output.data_type}).encode()


def compute(index, data):
    graph, source, output_type = graphs[index]
    values = np.frombuffer(data, source["dataType"]).reshape(source["shape"])
    return context.compute(graph, {source["name"]: values})["result"].astype(output_type).tobytes()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        try:
            reply = build(json.loads(body)) if self.path == "/build" else compute(int(self.path[1:]), body)
            self.send_response(200)
        except Exception as error:
            reply = repr(error).encode()
            self.send_response(400)
        self.send_header("access-control-allow-origin", "*")
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
# It ends with the test that started it, however that ends.
sys.stdin.read()
