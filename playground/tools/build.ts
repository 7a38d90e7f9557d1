/** Builds the site into dist/. The libraries from PyPI are kept in build/ for the next time. */
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { build } from "esbuild";
import { loadPyodide } from "pyodide";
import type { Example } from "../src/protocol";

process.chdir(dirname(import.meta.dirname));
const read = (path: string) => fs.readFileSync(path, "utf8");
const runtime = "node_modules/pyodide";

function downloadWheels(folder: string): void {
  const lock = JSON.parse(read(`${runtime}/pyodide-lock.json`)) as { info: Record<string, string> };
  const platform = `pyemscripten_${lock.info.abi_version}_wasm32`;
  const target = ["--python-version", String(lock.info.python), "--platform", platform];
  const download = ["download", "-q", "--no-deps", "--only-binary=:all:", "-r", "requirements.txt"];
  const python = process.env.PYTHON ?? "python3";
  execFileSync(python, ["-m", "pip", ...download, ...target, "-d", folder], { stdio: "inherit" });
}

/** Gives the names of the libraries that a page may fetch. */
async function packPython(): Promise<string[]> {
  const python = await loadPyodide();
  const recipe = read("requirements.txt") + read("tools/pack.py") + python.version;
  const cache = `build/${createHash("sha256").update(recipe).digest("hex").slice(0, 12)}`;
  const mount = (inside: string, folder: string) => {
    fs.mkdirSync(folder, { recursive: true });
    python.mountNodeFS(inside, fs.realpathSync(folder));
  };
  mount("/checkout", "..");
  mount("/site", "dist");
  mount("/wheels", `${cache}/wheels`);
  mount("/libraries", `${cache}/libraries`);
  python.runPython(read("tools/pack.py"));
  if (!fs.existsSync(`${cache}/complete`)) {
    downloadWheels(`${cache}/wheels`);
    python.runPython("pack_libraries()");
    fs.writeFileSync(`${cache}/complete`, "");
  }
  python.runPython("pack_package()");
  fs.cpSync(`${cache}/libraries`, "dist/python", { recursive: true });
  for (const name of ["pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json"]) {
    fs.copyFileSync(`${runtime}/${name}`, `dist/python/${name}`);
  }
  return fs.readdirSync(`${cache}/libraries`).map((name) => basename(name, ".zip"));
}

function examples(): Example[] {
  const paths = fs.readdirSync("../programs", { recursive: true, encoding: "utf8" });
  return paths.filter((path) => path.endsWith(".bayes")).sort().map((path) => ({
    name: basename(path, ".bayes"),
    folder: path.includes(sep) ? dirname(path) : "",
    text: read(join("../programs", path)),
  }));
}

/** The notices of the npm packages in the site. Those of the wheels stay in their archives. */
function licences(): string {
  const lock = JSON.parse(read("package-lock.json")) as {
    packages: Record<string, { dev?: boolean; version: string; license: string }>;
  };
  const shipped = Object.entries(lock.packages).filter(([folder, { dev }]) => folder && !dev);
  return shipped.map(([folder, { version, license }]) => {
    const files = fs.readdirSync(folder).filter((name) => /^licen[cs]e/i.test(name));
    const title = `${folder.replace("node_modules/", "")} ${version} (${license})`;
    return [title, ...files.map((name) => read(join(folder, name)))].join("\n\n");
  }).join("\n\n\n");
}

fs.rmSync("dist", { recursive: true, force: true });
fs.mkdirSync("dist/python", { recursive: true });
const libraries = await packPython();
await build({
  entryPoints: ["main.ts", "python.worker.ts", "layout.worker.ts", "style.css"].map((name) => `src/${name}`),
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  charset: "utf8",
  external: ["node:*", "ws"],
  loader: { ".woff2": "file" },
  define: { EXAMPLES: JSON.stringify(examples()), LIBRARIES: JSON.stringify(libraries) },
});
for (const name of ["index.html", "icon.svg"]) fs.copyFileSync(`src/${name}`, `dist/${name}`);
fs.writeFileSync("dist/licences.txt", licences());
console.log("The site is in playground/dist.");
