// What the bundle gets for `tsyringe`. Chunks load in the bundler's order, and Reflect must be patched before it loads.
import 'reflect-metadata';

export { container, inject, injectable, Lifecycle, scoped, singleton } from 'tsyringe';
