// The loops over a stream's chunks. They are JavaScript so that no chunk has to cross into wasm.

/** @typedef {ReadableStream<Uint8Array>} Bytes */
/** @typedef {Promise<{ value?: Uint8Array }>} Read */
/** @typedef {{ read(): Read, cancel(reason?: unknown): Promise<void> }} Reader */

const GZIP_PIECE = 8192;
const CHUNK_BYTES = 64 * 1024;
/** How long the copy that `tee` makes may hold the other stream back. */
const STALL_MS = 3000;

/** @type {WeakSet<Bytes>} The streams that are made here. Unlike the runtime's, they have no BYOB reader. */
const scripted = new WeakSet();

const ignore = () => {};

/** @type {(length: number) => TransformStream<Uint8Array, Uint8Array>} */
const fixedLength = (length) => new (Reflect.get(globalThis, "FixedLengthStream"))(length);

/**
 * @param {UnderlyingDefaultSource<Uint8Array>} source
 * @param {QueuingStrategy<Uint8Array>} [strategy]
 */
function scriptedStream(source, strategy) {
  const stream = new ReadableStream(source, strategy);
  scripted.add(stream);
  return stream;
}

/**
 * A reader of large chunks. On the runtime's own streams the default reader gives 4 KiB at a time, and each read costs CPU.
 * @param {Bytes} stream
 * @returns {Reader}
 */
function readerOf(stream) {
  if (scripted.has(stream)) return stream.getReader();
  const reader = stream.getReader({ mode: "byob" });
  let buffer = new ArrayBuffer(CHUNK_BYTES);
  return {
    async read() {
      const { value, done } = await reader.read(new Uint8Array(buffer));
      if (done) return {};
      buffer = value.buffer;
      return { value: value.slice() };
    },
    cancel: (reason) => reader.cancel(reason),
  };
}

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
  return scriptedStream({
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
  const reader = readerOf(stream);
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
  const reader = readerOf(stream);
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
  copyRange(stream, writable, start, length)
    .then(() => writable.close())
    .catch((error) => writable.abort(error))
    .catch(ignore);
  return readable;
}

/**
 * Writes `length` bytes from `start`, or as many as there are, and cancels the rest.
 * @param {Bytes} stream
 * @param {WritableStream<Uint8Array>} writable
 * @param {number} start
 * @param {number} length
 */
async function copyRange(stream, writable, start, length) {
  const reader = readerOf(stream);
  const writer = writable.getWriter();
  try {
    for (let offset = 0; offset < start + length; ) {
      const { value } = await reader.read();
      if (!value) break;
      if (offset + value.length > start) await writer.write(value.subarray(Math.max(start - offset, 0), start + length - offset));
      offset += value.length;
    }
  } finally {
    writer.releaseLock();
    reader.cancel().catch(ignore);
  }
}

/**
 * A stream of exactly `size` bytes, to which others are appended one after another. The runtime pipes a whole one by
 * itself, which takes almost none of the request's CPU time.
 * @param {number} size
 */
function joiner(size) {
  const { readable, writable } = fixedLength(size);
  return {
    readable,
    append: async (/** @type {Bytes} */ stream) => stream.pipeTo(writable, { preventClose: true }),
    /** @type {(stream: Bytes, start: number, length: number) => Promise<void>} */
    appendRange: (stream, start, length) => copyRange(stream, writable, start, length),
    close: () => void writable.close().catch(ignore),
    abort: (/** @type {string} */ cause) => void writable.abort(new Error(cause)).catch(ignore),
  };
}

/** A SHA-256 of buffers that are given one after another. */
function hasher() {
  /** @type {WritableStream<Uint8Array> & { digest: Promise<ArrayBuffer> }} */
  const stream = new (Reflect.get(crypto, "DigestStream"))("SHA-256");
  const writer = stream.getWriter();
  return {
    update: (/** @type {Uint8Array} */ bytes) => writer.write(bytes),
    finish: () => writer.close().then(() => stream.digest),
  };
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

/**
 * Two streams of the same bytes, of which the second may run `lead` bytes ahead. The standard `tee` would buffer without
 * limit for the slower one. Either goes on alone if the other is cancelled, and the second fails if it stalls.
 * @param {Bytes} stream
 * @param {number} lead
 */
function tee(stream, lead) {
  const reader = readerOf(stream);
  /** @type {Map<"sent" | "copy", ReadableStreamDefaultController<Uint8Array>>} */
  const open = new Map();
  let wake = ignore;
  const branch = (/** @type {"sent" | "copy"} */ name, /** @type {number} */ highWaterMark) =>
    scriptedStream(
      {
        start: (controller) => void open.set(name, controller),
        pull: () => wake(),
        cancel() {
          open.delete(name);
          wake();
          if (!open.size) return reader.cancel();
        },
      },
      new ByteLengthQueuingStrategy({ highWaterMark }),
    );
  const branches = [branch("sent", lead + CHUNK_BYTES), branch("copy", CHUNK_BYTES)];

  const sentIsFull = () => (open.get("sent")?.desiredSize ?? Infinity) <= (open.has("copy") ? 0 : lead);
  const copyIsFull = () => (open.get("copy")?.desiredSize ?? Infinity) <= 0;
  const dropCopy = () => {
    open.get("copy")?.error(new Error("the copy was not read"));
    open.delete("copy");
    wake();
  };
  const pump = async () => {
    while (open.size) {
      if (sentIsFull() || copyIsFull()) {
        const timer = copyIsFull() ? setTimeout(dropCopy, STALL_MS) : undefined;
        await new Promise((resolve) => (wake = () => resolve(undefined)));
        if (timer) clearTimeout(timer);
        continue;
      }
      const { value } = await reader.read();
      if (!value) return open.forEach((controller) => controller.close());
      // Each gets a chunk of its own, because the runtime may detach one that it sends.
      open.forEach((controller) => controller.enqueue(value.slice()));
    }
    await reader.cancel();
  };
  pump().catch((error) => open.forEach((controller) => controller.error(error)));
  return branches;
}

/** @param {Bytes} stream */
function discard(stream) {
  stream.cancel().catch(ignore);
}

// One namespace, because wasm-bindgen repeats a module's key for each function imported bare, and esbuild warns.
export const streams = { concat, gather, split, cut, joiner, hasher, collect, exactly, gunzip, tee, discard };
