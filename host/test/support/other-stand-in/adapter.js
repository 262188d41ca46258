export { default } from '../stand-in/adapter.js';
