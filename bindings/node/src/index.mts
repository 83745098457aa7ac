// One copy serves `import` and `require`, so that they share their error classes and async context.
export * from "./index.js";
