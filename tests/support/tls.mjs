// An HTTPS and HTTP/2 front for a seller, under a certificate authority made for the one test.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http2 from "node:http2";
import { join } from "node:path";
import { request } from "./http.mjs";
import { defer, tempDir } from "./scope.mjs";

/**
 * @param {import("./scope.mjs").Scope} scope
 * @param {string} behind The origin that requests are passed on to.
 * @returns {Promise<{ origin: string, authority: string, versions: string[] }>} `authority` is a PEM file.
 */
export async function startTlsFront(scope, behind) {
  const dir = tempDir(scope);
  const issue = (name, ...more) => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
    const args = ["req", "-x509", "-days", "1", "-subj", `/CN=${name}`, "-out", `${name}.pem`, ...key, ...more];
    execFileSync("openssl", args, { cwd: dir, stdio: "pipe" });
  };
  issue("authority");
  const leaf = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=critical,CA:FALSE"];
  issue("localhost", "-CA", "authority.pem", "-CAkey", "authority.key", ...leaf);

  const versions = [];
  const [key, cert] = ["localhost.key", "localhost.pem"].map((name) => readFileSync(join(dir, name)));
  const server = http2.createSecureServer({ key, cert }, async (incoming, outgoing) => {
    versions.push(incoming.httpVersion);
    const headers = Object.fromEntries(Object.entries(incoming.headers).filter(([name]) => !name.startsWith(":")));
    const reply = await request(behind + incoming.url, { headers });
    for (const name of ["connection", "keep-alive", "transfer-encoding"]) delete reply.headers[name];
    outgoing.writeHead(reply.status, reply.headers).end(reply.body);
  });
  server.on("session", (session) => defer(scope, () => session.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(scope, () => server.close());
  return { origin: `https://localhost:${server.address().port}`, authority: join(dir, "authority.pem"), versions };
}
