// An App becomes a Secret with a generated key, and a Deployment that uses it.

import { plugin, reconciler, resource, s } from "pintle-sdk";

const App = resource({
  group: "PLUGIN_NAME.example.com",
  version: "v1",
  kind: "App",
  spec: s.object({
    image: s.string().describe("The server's image."),
    replicas: s.integer({ minimum: 0 }).default(1).describe("How many servers to run."),
  }),
});

const app = reconciler(App, {
  writes: ["Secret", "apps/Deployment"],
  reconcile({ name, spec }, out) {
    const metadata = { name };
    const labels = { app: name };
    const server = { name: "server", image: spec.image, envFrom: [{ secretRef: metadata }] };
    const deployment = {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: {
        replicas: spec.replicas,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [server] } },
      },
    };
    const key = out.add({ apiVersion: "v1", kind: "Secret", metadata }, { generate: [{ key: "API_KEY", length: 32 }] });
    out.add(deployment, { after: [key] });
  },
});

export default plugin({ name: "PLUGIN_NAME", version: "0.1.0", hooks: [app] });
