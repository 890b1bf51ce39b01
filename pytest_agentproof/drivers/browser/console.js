// Runs in each document before its own scripts. Playwright takes far longer over a console message than the page does,
// and answers nothing else meanwhile, so a flood of them is stopped here.
(() => {
  const MOST = 300;
  const limit = (name, allows) => {
    console[name] = new Proxy(console[name], { apply: (...call) => (allows() ? Reflect.apply(...call) : undefined) });
  };

  // No check reads these. The first of them are for the trace.
  let others = 0;
  for (const name of Object.keys(console)) {
    if (typeof console[name] === "function" && !["error", "createTask", "context"].includes(name)) {
      limit(name, () => others++ < MOST);
    }
  }

  // Checks read errors, so only the rest of one burst is dropped. A message ends it, since a contract may stop the timers.
  let errors = 0;
  let channel;
  limit("error", () => {
    if (errors === 0) {
      channel ??= new MessageChannel();
      channel.port1.onmessage = () => (errors = 0);
      channel.port2.postMessage(null);
    }
    return errors++ < MOST;
  });
})();
