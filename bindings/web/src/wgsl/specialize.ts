// Turns a kernel and its constants into WGSL that has only the code which those constants reach.
//
// Browsers pass a module's dead branches through every stage of their compilers, once for each pipeline, and most of
// a kernel is dead for any one pipeline. Constants flow through variables, structs and calls here. Loops are not
// unrolled and no arithmetic on floats changes, so the results are those of the whole kernel.
import { ExpressionWriter } from "./expressions.js";
import { type Line, Listing, line } from "./listing.js";
import type { Case, Expression, Module, Routine, Statement } from "./syntax.js";
import { agreed, constant, isConstant, signatureOf, type Value } from "./values.js";

type Contents = Map<string, Value | undefined>;

/** A loop or a switch that is being written. */
interface Target {
  jumps: Line[];
  /** What the variables hold at each break. */
  exits: Contents[];
}

/** A function, written for the constants among its arguments. */
interface Variant {
  name: string;
  hasEffects: boolean;
  /** The constants that it returns. */
  result?: Value;
}

const isStraight = ({ body }: Routine) =>
  body.every(({ kind }) => kind !== "if" && kind !== "loop" && kind !== "switch");

class FunctionWriter extends ExpressionWriter {
  readonly #results: (Value | undefined)[] = [];
  #breakTarget?: Target;
  #continueTarget?: Target;

  constructor(
    module: Module,
    listing: Listing,
    globals: Map<string, Value>,
    private readonly variants: Map<string, Variant>,
    private routine: Routine,
  ) {
    super(module, listing, globals);
  }

  write(name: string, operands: Value[]): Variant {
    const { attributes, parameters, result, body } = this.routine;
    const declared: string[] = [];
    for (const [i, parameter] of parameters.entries()) {
      const { type } = parameter;
      const known = agreed(undefined, [operands[i]]);
      const value = isConstant(known)
        ? known
        : { text: this.listing.freshName(), type, isStable: true, parts: known?.parts };
      this.scope.set(parameter.name, this.hold(value, type));
      if (value !== known) declared.push(`${parameter.attributes}${value.text}:${type}`);
    }
    this.#run(body);
    const head = `${attributes}fn ${name}(${declared})${result && `->${result}`}`;
    this.listing.declare(name, line([head, this.lines], this.essentials));
    return { name, hasEffects: this.hasEffects, result: agreed(undefined, this.#results) };
  }

  protected call(name: string, operands: Value[]): Value {
    const routine = this.module.routines.get(name) as Routine;
    if (isStraight(routine)) return this.#inline(routine, operands);
    const key = `${name}(${operands.map(signatureOf)})`;
    const variant =
      this.variants.get(key) ??
      new FunctionWriter(this.module, this.listing, this.globals, this.variants, routine).write(
        this.listing.freshName(),
        operands,
      );
    this.variants.set(key, variant);
    const text = `${variant.name}(${operands.filter((one) => !isConstant(one)).map((one) => one.text)})`;
    const made = variant.hasEffects ? this.perform(text, routine.result !== "") : { text };
    if (isConstant(variant.result)) return variant.result;
    return { ...made, type: routine.result, parts: variant.result?.parts };
  }

  #inline(routine: Routine, operands: Value[]): Value {
    const caller = { scope: this.scope, routine: this.routine };
    this.scope = new Map(
      routine.parameters.map(({ name, type }, i) => [name, this.hold(operands[i] as Value, type)]),
    );
    this.routine = routine;
    let result: Value = { text: "" };
    for (const statement of routine.body) {
      if (statement.kind !== "return") this.#step(statement);
      else if (statement.value) result = this.hold(this.evaluate(statement.value), routine.result);
    }
    this.scope = caller.scope;
    this.routine = caller.routine;
    return result;
  }

  /** This and the methods for statements below return whether control can reach what follows. */
  #run(body: Statement[]): boolean {
    return body.every((statement) => this.#step(statement));
  }

  #step(statement: Statement): boolean {
    switch (statement.kind) {
      case "declare":
        this.#declare(statement.name, statement.type, statement.value);
        return true;
      case "assign":
        this.assign(statement.target, this.evaluate(statement.value));
        return true;
      case "evaluate":
        this.evaluate(statement.value);
        return true;
      case "if":
        return this.#branch(this.evaluate(statement.condition), statement.arms);
      case "switch":
        return this.#select(this.evaluate(statement.selector), statement.cases);
      case "loop":
        return statement.repeats
          ? this.#repeat(statement.body, statement.assigned)
          : this.#runOnce(statement.body);
      case "break":
        this.#breakTarget?.exits.push(this.contents);
        return this.#jump("break;", this.#breakTarget?.jumps);
      case "continue":
        return this.#jump("continue;", this.#continueTarget?.jumps);
      case "return": {
        const value = statement.value && this.evaluate(statement.value);
        this.#results.push(value && isConstant(value) ? this.hold(value, this.routine.result) : value);
        return this.#jump(`return ${value?.text ?? ""};`, this.essentials);
      }
    }
  }

  #jump(text: string, among?: Line[]): boolean {
    const jump = line([text]);
    this.lines.push(jump);
    among?.push(jump);
    return false;
  }

  #declare(name: string, type: string, initial?: Expression): void {
    const value = initial && this.evaluate(initial);
    const isAddressed = this.routine.addressed.has(name);
    if (value && !isAddressed && !this.routine.assigned.has(name)) {
      this.scope.set(name, this.hold(value, type));
      return;
    }
    const text = this.listing.freshName();
    this.lines.push(this.listing.define(text, line([`var ${text}:${type};`])));
    this.scope.set(name, isAddressed ? { text, type } : { text, type, variable: text, path: [] });
    if (value) this.assign({ kind: "name", name }, value);
  }

  /** Writes `body` as a block that starts from `before`, and adds to `exits` if its end is reached. */
  #block(body: Statement[], before: Contents, exits: Contents[]): Line[] {
    const [outer, inner] = [this.lines, [] as Line[]];
    this.lines = inner;
    this.contents = new Map(before);
    if (this.#run(body)) exits.push(this.contents);
    this.lines = outer;
    return inner;
  }

  #breakable<T>(write: (target: Target) => T): [Target, T] {
    const [outer, target] = [this.#breakTarget, { jumps: [], exits: [] }];
    this.#breakTarget = target;
    const written = write(target);
    this.#breakTarget = outer;
    return [target, written];
  }

  #join(before: Contents, exits: Contents[]): boolean {
    this.contents = new Map();
    for (const variable of exits[0]?.keys() ?? []) {
      const after = exits.map((exit) => exit.get(variable));
      const value = agreed(before.get(variable), after);
      if (value) this.contents.set(variable, value);
    }
    return exits.length > 0;
  }

  #branch(condition: Value, arms: [Statement[], Statement[]]): boolean {
    if (isConstant(condition)) return this.#run(arms[condition.numbers[0] ? 0 : 1]);
    const [before, exits] = [this.contents, [] as Contents[]];
    const [taken, other] = [this.#block(arms[0], before, exits), this.#block(arms[1], before, exits)];
    this.lines.push(line([`if ${condition.text}`, taken, ...(other.length > 0 ? ["else", other] : [])]));
    return this.#join(before, exits);
  }

  #select(selector: Value, cases: Case[]): boolean {
    const labels = cases.map((one) => one.labels.map((label) => this.evaluate(label)));
    if (isConstant(selector)) {
      const find = (test: (label: Value) => boolean) => cases[labels.findIndex((some) => some.some(test))];
      const chosen =
        find(({ numbers }) => numbers?.[0] === selector.numbers[0]) ?? find(({ numbers }) => !numbers);
      return this.#runOnce(chosen?.body ?? []);
    }
    const before = this.contents;
    const [{ jumps, exits }, pieces] = this.#breakable((target) =>
      cases.flatMap(({ body }, i) => [
        `case ${labels[i]?.map(({ text }) => text)}`,
        this.#block(body, before, target.exits),
      ]),
    );
    this.lines.push(line([`switch ${selector.text}{`, ...pieces, "}"], jumps));
    return this.#join(before, exits);
  }

  /** As a switch, because browsers add a counter to each loop. */
  #runOnce(body: Statement[]): boolean {
    const before = this.contents;
    const [{ jumps, exits }, lines] = this.#breakable((target) => this.#block(body, before, target.exits));
    if (jumps.length > 0 && jumps.at(-1) === lines.at(-1)) {
      jumps.pop();
      lines.pop();
    }
    if (jumps.length > 0) {
      this.lines.push(line(["switch 0{default", lines, "}"], jumps));
      return this.#join(before, exits);
    }
    this.lines.push(...lines);
    return exits.length > 0;
  }

  #repeat(body: Statement[], assigned: string[]): boolean {
    const [unchanged, outer] = [new Map(this.contents), this.#continueTarget];
    for (const name of assigned) unchanged.delete(this.scope.get(name)?.text ?? "");
    const [{ jumps, exits }, lines] = this.#breakable((target) => {
      this.#continueTarget = target;
      return this.#block(body, unchanged, []);
    });
    this.#continueTarget = outer;
    this.lines.push(line(["loop", lines], jumps));
    this.contents = unchanged;
    return exits.length > 0;
  }
}

/** `constants` has a value for each override, by its id. */
export function specialize(module: Module, constants: Record<string, number>): string {
  const listing = new Listing();
  const globals = new Map<string, Value>([
    ["true", constant("bool", [true])],
    ["false", constant("bool", [false])],
  ]);
  for (const [name, text] of module.texts) listing.declare(name, line([text]));
  for (const [name, { space, type }] of module.variables)
    globals.set(name, { text: name, type, isStable: !space });
  for (const [name, { id, type }] of module.overrides)
    globals.set(name, constant(type, [constants[id] as number]));
  const entry = module.routines.get("main") as Routine;
  new FunctionWriter(module, listing, globals, new Map(), entry).write("main", []);
  return `${[...module.directives].join("\n")}\n${listing.print("main")}`;
}
