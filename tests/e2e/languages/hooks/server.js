// The other hooks of controllers.yaml, as a server that starts when the file runs.

const http = require("http");

function badge({ object: { metadata }, finalizing }) {
  if (finalizing) return { labels: { badged: null }, finalized: true };
  const data = { value: metadata.annotations.badge };
  const attachment = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: metadata.name }, data };
  return { labels: { badged: "yes" }, attachments: [attachment] };
}

const routes = {
  "/badge": badge,
  "/customize": () => ({ relatedResources: [{ apiVersion: "v1", resource: "configmaps", names: ["motto"] }] }),
};

const server = http.createServer((request, response) => {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => {
    response.writeHead(200, { "Content-Type": "application/json" });
    response.end(JSON.stringify(routes[request.url](JSON.parse(Buffer.concat(chunks).toString()))));
  });
});
server.listen(process.env.PORT || 80, "127.0.0.1");
