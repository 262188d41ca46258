// The build writes leader-schemas.cjs beside this file, from the schemas.
declare const schemas: Record<string, { type: 'object'; properties: Record<string, object>; required: string[] }>;
export = schemas;
