// Finds the author's files and lines in a stack whose positions are in the bundle.

/** For each line of the bundle: triples of the column at which a stretch begins, its file and its line there. */
export interface LineTable {
  /** Null for the SDK's own. */
  files: (string | null)[];
  lines: number[][];
}

/** The build shows the engine's report from these words on. */
export const LOAD_FAILURE = "the plugin cannot be loaded: ";

const MAX_FRAMES = 10;

export function locateIn({ files, lines }: LineTable, stack: string): string[] {
  const places: string[] = [];
  for (const [, line, column] of stack.matchAll(/^\s*at .*:(\d+):(\d+)\)?$/gm)) {
    const stretches = lines[Number(line) - 1] ?? [];
    let at = 0;
    while ((stretches[at + 3] ?? Infinity) < Number(column)) at += 3;
    const file = files[stretches[at + 1] ?? -1];
    const place = `${file}:${stretches[at + 2]}`;
    if (file && place !== places.at(-1)) places.push(place);
  }
  // A library's frame says less than the author's call to it.
  const own = places.filter((place) => !place.includes("node_modules/"));
  return (own.length > 0 ? own : places).slice(0, MAX_FRAMES);
}
