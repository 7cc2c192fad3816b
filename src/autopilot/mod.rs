//! Idea to delivery.
