// Keeps a Node process of an offline replay away from the providers, since Node ignores proxy
// variables unless it is recent. `replay/fence.py` loads this through NODE_OPTIONS.

const net = require("node:net");

/** @type {{ places: string[], proxy: string, providers: string } | null} */
const fence = JSON.parse(process.env._AGENTS_DEVTOOLS_FENCE || "null");
const THIS_MACHINE = /^(127\..*|::1|0\.0\.0\.0|(.*\.)?localhost|host\.docker\.internal)$/;

if (fence) {
  const providers = new RegExp(fence.providers);
  const { connect } = net.Socket.prototype;

  /**
   * @this {net.Socket}
   * @param {any[]} args
   */
  net.Socket.prototype.connect = function (...args) {
    // `net.connect` passes its arguments on in one array.
    const [first, second] = Array.isArray(args[0]) ? args[0] : args;
    const given = typeof first === "object" ? first : { port: first, host: second };
    const host = (typeof given?.host === "string" ? given.host : "localhost")
      .toLowerCase()
      .replace(/\.$/, "");
    const place = `${THIS_MACHINE.test(host) ? "localhost" : host}:${given?.port}`;
    if (given?.path || !(fence.places.includes(place) || providers.test(host))) {
      return Reflect.apply(connect, this, args);
    }
    const report = net.connect(Number(new URL(fence.proxy).port), "127.0.0.1");
    report.on("error", () => {});
    report.on("close", () => {
      const error = new Error(`agents-devtools: ${place} is closed in an offline replay`);
      this.destroy(Object.assign(error, { code: "ECONNREFUSED" }));
    });
    report.resume().end(`CONNECT ${place} HTTP/1.1\r\n\r\n`);
    Object.assign(this, { connecting: true }); // so that writes wait
    return this;
  };
}
