// Serves one page: a Site becomes a ConfigMap, a headless Service and a Deployment.

import { plugin, reconciler, resource, s } from "pintle-sdk";

const Site = resource({
  group: "apps.pintle.dev",
  version: "v1alpha1",
  kind: "Site",
  columns: [{ name: "Replicas", path: ".spec.replicas" }],
  spec: s
    .object({
      image: s
        .string({ minLength: 1 })
        .default("nginx:stable-alpine")
        .describe("A web server that serves `/usr/share/nginx/html` on port 80."),
      replicas: s.integer({ minimum: 0 }).default(1).describe("How many servers to run."),
      content: s.string().default("").describe("The text of `index.html`."),
    })
    .describe("One page of content and the web servers that serve it."),
});

const site = reconciler(Site, {
  writes: ["ConfigMap", "Service", "apps/Deployment"],
  reconcile({ name, spec }, out) {
    const labels = { "apps.pintle.dev/site": name };
    const metadata = { name, labels };
    const page = out.add({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { "index.html": spec.content } });
    out.add({
      apiVersion: "v1",
      kind: "Service",
      metadata,
      spec: { clusterIP: "None", selector: labels, ports: [{ name: "http", port: 80 }] },
    });
    const web = {
      name: "web",
      image: spec.image,
      ports: [{ name: "http", containerPort: 80 }],
      volumeMounts: [{ name: "page", mountPath: "/usr/share/nginx/html", readOnly: true }],
    };
    const pod = { containers: [web], volumes: [{ name: "page", configMap: { name } }] };
    const template = { metadata: { labels }, spec: pod };
    const deployment = { replicas: spec.replicas, selector: { matchLabels: labels }, template };
    out.add({ apiVersion: "apps/v1", kind: "Deployment", metadata, spec: deployment }, { after: [page] });
  },
});

export default plugin({ name: "site", version: "0.1.0", hooks: [site] });
