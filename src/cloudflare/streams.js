// The loops over a stream's chunks. They are JavaScript so that no chunk has to cross into wasm.

/** @typedef {ReadableStream<Uint8Array>} Bytes */
/** @typedef {ReadableStreamDefaultReader<Uint8Array>} Reader */
/** @typedef {ReturnType<Reader["read"]>} Read */

const GZIP_PIECE = 8192;

const ignore = () => {};

/** @type {(length: number) => TransformStream<Uint8Array, Uint8Array>} */
const fixedLength = (length) => new (Reflect.get(globalThis, "FixedLengthStream"))(length);

/** @param {Uint8Array[]} chunks */
function concat(chunks) {
  const bytes = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

/**
 * A stream of `chunks`, then of whatever `reader` has left.
 * @param {Uint8Array[]} chunks
 * @param {Reader} reader
 * @param {Read} [pending] a read that has begun
 * @returns {Bytes}
 */
function resume(chunks, reader, pending) {
  return new ReadableStream({
    start: (controller) => chunks.splice(0).forEach((chunk) => chunk.length && controller.enqueue(chunk)),
    async pull(controller) {
      const { value } = await (pending ?? reader.read());
      pending = undefined;
      if (value) controller.enqueue(value);
      else controller.close();
    },
    cancel: (reason) => reader.cancel(reason),
  });
}

/**
 * All the bytes, or the stream again if they pass `limit` or take longer than `patience` ms.
 * @param {Bytes} stream
 * @param {number} limit
 * @param {number} patience
 * @returns {Promise<Uint8Array | Bytes>}
 */
function gather(stream, limit, patience) {
  const reader = stream.getReader();
  /** @type {Uint8Array[]} */
  const chunks = [];
  return new Promise((resolve, reject) => {
    let late = false;
    let pending = reader.read();
    const timer = setTimeout(() => {
      late = true;
      resolve(resume(chunks, reader, pending));
    }, patience);
    const drain = async () => {
      for (let size = 0; ; pending = reader.read()) {
        const { value } = await pending;
        if (late) return;
        if (!value) return resolve(concat(chunks));
        chunks.push(value);
        size += value.length;
        if (size > limit) return resolve(resume(chunks, reader));
      }
    };
    drain()
      .catch(reject)
      .finally(() => clearTimeout(timer));
  });
}

/**
 * The first `length` bytes, and the rest.
 * @param {Bytes} stream
 * @param {number} length
 * @returns {Promise<[Uint8Array, Bytes]>}
 */
async function split(stream, length) {
  const reader = stream.getReader();
  const chunks = [];
  for (let size = 0; size < length; ) {
    const { value } = await reader.read();
    if (!value) throw new Error("a value ended within its headers");
    chunks.push(value);
    size += value.length;
  }
  const bytes = concat(chunks);
  return [bytes.subarray(0, length), resume([bytes.subarray(length)], reader)];
}

/**
 * `length` bytes from `start`. Only a FixedLengthStream gives a response its Content-Length.
 * @param {Bytes} stream
 * @param {number} start
 * @param {number} length
 * @returns {Bytes}
 */
function cut(stream, start, length) {
  const { readable, writable } = fixedLength(length);
  const [reader, writer] = [stream.getReader(), writable.getWriter()];
  const copy = async () => {
    for (let offset = 0; offset < start + length; ) {
      const { value } = await reader.read();
      if (!value) break;
      if (offset + value.length > start) await writer.write(value.subarray(Math.max(start - offset, 0), start + length - offset));
      offset += value.length;
    }
    await writer.close();
  };
  copy()
    .catch((error) => writer.abort(error))
    .finally(() => reader.cancel())
    .catch(ignore);
  return readable;
}

/** @param {Bytes} stream */
async function collect(stream) {
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * The same bytes, as a stream that declares its length and fails if it has another.
 * @param {Bytes} stream
 * @param {number} size
 * @returns {Bytes}
 */
function exactly(stream, size) {
  const { readable, writable } = fixedLength(size);
  stream.pipeTo(writable).catch(ignore);
  return readable;
}

/**
 * Inflates gzip to exactly `size` bytes. The input goes in by small pieces, because the runtime inflates all that it
 * is given before any is read, and a piece can grow a thousandfold.
 * @param {Uint8Array<ArrayBuffer>} bytes
 * @param {number} size
 */
async function gunzip(bytes, size) {
  const { readable, writable } = new DecompressionStream("gzip");
  /** @type {{ readAtLeast(least: number, view: Uint8Array): Promise<{ value?: Uint8Array }> }} */
  const reader = Object(readable.getReader({ mode: "byob" }));
  let ended = false;
  const reading = reader.readAtLeast(size + 1, new Uint8Array(size + 1)).finally(() => (ended = true));
  const writing = (async () => {
    const writer = writable.getWriter();
    for (let at = 0; at < bytes.length && !ended; at += GZIP_PIECE) await writer.write(bytes.subarray(at, at + GZIP_PIECE));
    await writer.close();
  })();
  const [{ value }] = await Promise.all([reading, writing]);
  if (value?.length !== size) throw new Error("the gzip does not hold as many bytes as were declared");
  return value;
}

/** @param {Bytes} stream */
function discard(stream) {
  stream.cancel().catch(ignore);
}

// One namespace, because wasm-bindgen repeats a module's key for each function imported bare, and esbuild warns.
export const streams = { concat, gather, split, cut, collect, exactly, gunzip, discard };
