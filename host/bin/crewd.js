#!/usr/bin/env node
import '../bundle/crewd.mjs';
