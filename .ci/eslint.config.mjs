import { createRequire } from 'node:module';

// The linter is installed under build/, where a plain import from here would not look.
const require = createRequire(new URL('../build/eslint/', import.meta.url));

export default [
  require('@eslint/js').configs.recommended,
  { languageOptions: { globals: require('globals').nodeBuiltin } },
];
