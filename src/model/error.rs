/// A mistake in the command line or in a file that the user wrote; the binary exits with status 2.
///
/// The message gives the file, the place and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// Returns early with a [`UsageError`], as `anyhow::bail!` does with any other failure.
#[macro_export]
macro_rules! bail_usage {
    ($($message:tt)*) => {
        return Err($crate::model::UsageError(format!($($message)*)).into())
    };
}
