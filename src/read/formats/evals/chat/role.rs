//! Who a message is from, in each dialect of chats.

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
    /// In ShareGPT, a message that is nothing but the JSON of one or more calls.
    Calls,
    /// In ShareGPT, a message that holds the results of all those calls.
    Observation,
}

impl Role {
    pub fn of(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"system" | b"developer" => Self::System,
            b"user" | b"human" => Self::User,
            b"assistant" | b"gpt" | b"ai" | b"model" => Self::Assistant,
            b"tool" | b"function" | b"ipython" | b"tool_response" | b"function_response" => {
                Self::Tool
            }
            b"function_call" | b"tool_call" => Self::Calls,
            b"observation" => Self::Observation,
            _ if name.iter().any(u8::is_ascii_uppercase) => {
                return Self::of(&name.to_ascii_lowercase());
            }
            _ => return None,
        })
    }
}
