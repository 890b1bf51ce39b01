// Preloaded into every Node process of a test command. Inside a runner there is nothing more to watch.
"use strict";
if (!process.env.AGENTPROOF_IN_RUNNER && require("node:worker_threads").isMainThread) require("./watch.cjs");
