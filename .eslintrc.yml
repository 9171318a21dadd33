root: true
extends: eslint:recommended
env: {browser: true, node: true, es6: true}
parserOptions: {ecmaVersion: 2020}
globals: {AbortSignal: readonly}
