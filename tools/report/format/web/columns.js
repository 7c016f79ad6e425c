// Unpacks what columns.c wrote.

/** @typedef {Int32Array | Float64Array} Column */

/** @param {string} base64 */
async function inflate(base64) {
  const binary = atob(base64);
  const packed = new Uint8Array(binary.length);
  for (let i = 0; i < packed.length; i++) packed[i] = binary.charCodeAt(i);
  const stream = new Response(packed).body?.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

class Columns {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
    this.decoder = new TextDecoder("utf-8", { ignoreBOM: true });
    /**
     * Where each column's length is. Most are never asked for.
     * @type {Map<string, number>}
     */
    this.starts = new Map();
    for (let name; (name = this.readText()) !== "texts";) {
      this.starts.set(name, this.at);
      this.skipNumbers(this.readLength());
    }
    this.texts = Array.from({ length: this.readLength() }, () => this.readText());
  }

  readText() {
    const end = this.bytes.indexOf(0, this.at);
    if (end < 0) throw new Error("its data ends too soon");
    const text = this.decoder.decode(this.bytes.subarray(this.at, end));
    this.at = end + 1;
    return text;
  }

  /**
   * @template {Column} Kind
   * @param {Kind} values
   */
  readNumbers(values) {
    const { bytes } = this;
    let { at } = this;
    for (let i = 0; i < values.length; i++) {
      let byte = bytes[at++];
      const isNegative = byte & 1;
      let value = (byte & 127) >> 1;
      for (let weight = 64; byte > 127; weight *= 128) {
        byte = bytes[at++];
        value += (byte & 127) * weight;
      }
      values[i] = isNegative ? -value - 1 : value;
    }
    this.at = at;
    return values;
  }

  readLength() {
    return this.readNumbers(new Int32Array(1))[0];
  }

  /** @param {number} count */
  skipNumbers(count) {
    const { bytes } = this;
    let { at } = this;
    for (let left = count; left > 0; at++) left -= 1 - (bytes[at] >> 7);
    this.at = at;
  }

  /** @param {string} name */
  has(name) {
    return this.starts.has(name);
  }

  /**
   * A column that was left out is as many zeros as its table has rows.
   * @template {Column} Kind
   * @param {new (length: number) => Kind} Kind
   * @param {string} name
   */
  read(Kind, name, rows = 0) {
    const start = this.starts.get(name);
    if (start === undefined) return new Kind(rows);
    this.at = start;
    return this.readNumbers(new Kind(this.readLength()));
  }
}
