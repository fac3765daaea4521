//! Event delivery over RabbitMQ or in process.
