// The sync and finalize hook of a Crew, as a CommonJS module that exports a function.

const child = (kind, name, fields, apiVersion = "v1") => ({ apiVersion, kind, metadata: { name }, ...fields });

function sync({ parent: { metadata, spec }, children: observed, related, finalizing }) {
  const { name } = metadata;
  const pods = Object.keys(observed["Pod.v1"]).length;
  if (finalizing) return { status: { pods }, finalized: pods === 0 };
  if (spec.crash) throw new Error(spec.crash);
  const word = { word: spec.word };
  const children = [
    child("ServiceAccount", name, { metadata: { name, labels: word } }),
    child("Secret", name, { stringData: word }),
    child("ConfigMap", name, { data: word, binaryData: null }),
  ];
  for (const member of [`${name}-0`, `${name}-1`]) {
    children.push(child("Pod", member, { spec: { containers: [{ name: "app", image: spec.podImage }] } }));
    const labels = { app: member };
    const template = { metadata: { labels }, spec: { containers: [{ name: "app", image: spec.image }] } };
    children.push(child("Deployment", member, { spec: { selector: { matchLabels: labels }, template } }, "apps/v1"));
  }
  return { status: { pods, motto: related["ConfigMap.v1"].motto?.data.value, notInTheSchema: 1 }, children };
}

module.exports = async (context) => ({ status: 200, body: sync(context.request.body) });
