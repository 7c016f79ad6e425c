// Allocates from compiled code, worker threads, the thread pool, WebAssembly and a child process.
const { execFileSync } = require("child_process");
const { createHash } = require("crypto");
const { once } = require("events");
const { promisify } = require("util");
const { Worker, isMainThread, parentPort, workerData } = require("worker_threads");
const gzip = promisify(require("zlib").gzip);

async function work(seed) {
  const hash = createHash("sha256");
  const memory = new WebAssembly.Memory({ initial: 1, maximum: 1000 });
  for (let round = 0; round < 300; round++) {
    const rows = Array.from({ length: 500 }, (_, i) => ({ key: `${seed}-${round}-${i}` }));
    hash.update(await gzip(Buffer.from(JSON.stringify(rows))));
    memory.grow(1);
  }
  return hash.digest("hex");
}

async function main() {
  const workers = [1, 2, 3, 4].map((seed) => new Worker(__filename, { workerData: seed }));
  console.log(await Promise.all(workers.map((worker) => once(worker, "message"))));
  console.log(execFileSync("echo", ["child"]).toString());
}

if (isMainThread) main();
else work(workerData).then((digest) => parentPort.postMessage(digest));
