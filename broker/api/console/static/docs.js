// The API's own documentation. Without `validatorUrl: null` it would call Swagger's validator.

SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", deepLinking: true, validatorUrl: null });
