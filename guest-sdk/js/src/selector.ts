// Selectors in the syntax of `kubectl --selector`.

type Labels = Record<string, string>;

const KEY = String.raw`([\w./-]+)`;
const EXISTS = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const EQUALS = new RegExp(String.raw`^${KEY}\s*(==?|!=)\s*([\w.-]*)$`);
const IN_SET = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\(([\w\s.,-]*)\)$`);

function parseTerm(term: string): ((labels: Labels) => boolean) | undefined {
  const [, not, present] = EXISTS.exec(term) ?? [];
  if (present) return (labels) => Object.hasOwn(labels, present) !== (not === "!");
  const [, key, operator, list = ""] = EQUALS.exec(term) ?? IN_SET.exec(term) ?? [];
  if (!key) return undefined;
  const values: unknown[] = list.split(",").map((value) => value.trim());
  return (labels) => values.includes(labels[key]) !== (operator === "!=" || operator === "notin");
}

/** Undefined if it is malformed. */
export function parseSelector(selector = ""): ((labels?: Labels) => boolean) | undefined {
  const terms = selector.trim() ? selector.split(/,(?![^(]*\))/).map((term) => parseTerm(term.trim())) : [];
  return terms.includes(undefined) ? undefined : (labels = {}) => terms.every((holds) => holds?.(labels));
}
