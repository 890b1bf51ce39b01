// ES module hooks for older versions of Node, which run them on a thread of their own.
import probe from "./node.cjs";

export const resolve = async (specifier, context, next) => probe.resolved(await next(specifier, context));

// Under a name that is no file, this stays out of the coverage that a project measures.
//# sourceURL=agentproof:node_hooks.mjs
