#!/usr/bin/env node
require('../bundle/crewd.cjs');
