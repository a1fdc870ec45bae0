import { createRequire } from 'node:module';

// The linter is installed under build/, where a plain import from here would not look.
const require = createRequire(new URL('../build/eslint/', import.meta.url));

export default [
  require('@eslint/js').configs.recommended,
  { languageOptions: { globals: require('globals').nodeBuiltin } },
  {
    // These scripts share one scope, so it is tsc that finds a name which none of them defines.
    files: ['runner/page/*.js'],
    languageOptions: { sourceType: 'script' },
    rules: {
      'no-undef': 'off',
      'no-unused-vars': ['error', { vars: 'local' }],
      'no-restricted-properties': [
        'error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({ property })),
      ],
    },
  },
  { files: ['tests/extended/*.mjs'], languageOptions: { globals: require('globals').browser } },
];
