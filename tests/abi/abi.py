"""The binary interface as lines of text. Run as a program, it adds what is new to record.txt."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

RECORD = Path(__file__).with_name("record.txt")
INCLUDE = Path(__file__).resolve().parents[2] / "include"
# Where the graphics APIs' headers are.
SYSTEM_INCLUDE = Path(sys.prefix) / "include"


def output_of(*command, source=None):
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def exported(library):
    names = [
        line.split()[-1] for line in output_of(os.environ["NM"], "-D", "--defined-only", library).splitlines()
    ]
    return {f"symbol {Path(library).name} {name}" for name in names}


def declarations(source, flags):
    """Clang's syntax trees of all that is named mf_..., which it prints one after the other."""
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=mf_"]
    trees = output_of("clang-22", *flags, *dump, "-xc", "-", source=source)
    return json.loads("[" + trees.replace("\n}\n{", "\n},{") + "]")


def statements_that_describe(declaration):
    """C that prints its lines, so that every number comes from the compiler that builds the library."""

    def show(text, *numbers):
        return f'printf("{text}\\n"{"".join(f", (long long)({number})" for number in numbers)});'

    kind, name = declaration["kind"], declaration["name"]
    members = declaration.get("inner", [])
    if kind == "FunctionDecl":
        yield show(f"function {name} {declaration['type']['qualType']}")
    elif kind == "TypedefDecl":
        yield show(f"typedef {name} {declaration['type']['qualType']}")
    elif kind == "EnumDecl":
        for each in (member["name"] for member in members if member["kind"] == "EnumConstantDecl"):
            yield show(f"enum {name} {each} = %lld", each)
    elif declaration.get("completeDefinition"):
        yield show(f"struct {name} size %lld", f"sizeof({name})")
        for field in (member for member in members if member["kind"] == "FieldDecl"):
            place = f"offsetof({name}, {field['name']})", f"sizeof((({name}*)0)->{field['name']})"
            yield show(f"field {name} at %lld size %lld {field['name']} {field['type']['qualType']}", *place)


def declared(include=INCLUDE):
    headers = sorted(include.glob("midframe/*.h"))
    source = "".join(f"#include <midframe/{header.name}>\n" for header in headers)
    flags = [f"-I{include}", f"-idirafter{SYSTEM_INCLUDE}"]
    statements = [line for each in declarations(source, flags) for line in statements_that_describe(each)]
    for header in headers:
        for macro in re.findall(r"^#define (MF_\w+) \d", header.read_text(), re.MULTILINE):
            statements.append(f'printf("macro {macro} = %lld\\n", (long long){macro});')
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "describe")
        source += "#include <stdio.h>\nint main(void) {\n" + "\n".join(statements) + "\n}\n"
        output_of(os.environ["CC"], *flags, "-xc", "-", "-o", program, source=source)
        return set(output_of(program).splitlines())


def current():
    return declared() | exported(os.environ["MIDFRAME_LIBRARY"]) | exported(os.environ["MIDFRAME_DROP_IN"])


def recorded():
    return set(RECORD.read_text().splitlines())


def largest_sizes(lines):
    found = sorted((int(line.split()[3]), line.split()[1]) for line in lines if line.startswith("struct "))
    return {name: size for size, name in found}


def breaches(old, new):
    """What a program built against `old` would not survive. A record keeps a struct's former sizes."""
    problems = [f"gone or changed: {line}" for line in old - new if not line.startswith("struct ")]
    old_sizes, new_sizes = largest_sizes(old), largest_sizes(new)
    for name, size in old_sizes.items():
        may_grow = f"field {name} at 0 size 8 struct_size size_t" in old
        if new_sizes.get(name, 0) < size or (new_sizes[name] > size and not may_grow):
            problems.append(f"no longer of {size} bytes: {name}")
    for kind, name, _, offset, *_ in (line.split() for line in new - old if line.startswith("field ")):
        if int(offset) < old_sizes.get(name, 0):
            problems.append(f"a new {kind} where old programs have padding or another: {name} at {offset}")
    return sorted(problems)


def in_reading_order(line):
    return [int(piece) if piece.isdigit() else piece for piece in re.split(r"(\d+)", line)]


if __name__ == "__main__":
    before, now = recorded(), current()
    if found := breaches(before, now):
        sys.exit("\n".join(found))
    RECORD.write_text("".join(line + "\n" for line in sorted(before | now, key=in_reading_order)))
    print(f"added {len(now - before)} lines to {RECORD.name}")
