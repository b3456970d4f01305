//! The settings of a process, from its code and its environment.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::profile::{self, Report};
use super::registry;
use super::selector::sealed::Choice;
use super::selector::{DeviceChoice, Selector, canonical, parse_backend};
use crate::backend::KernelCache;
use crate::{Backend, DeviceProfile, Error, Result};

/// What [`configure`] was last given.
pub(super) static CONFIG: Mutex<Option<Config>> = Mutex::new(None);

/// The settings that a program can make for itself, with [`configure`].
///
/// A variable that is set wins. If `COMPAT_BACKEND` or `COMPAT_DEVICE_SELECTOR` is, both
/// [`Config::backends`] and [`Config::selector`] give way, and so does a default device that the
/// variables exclude.
///
/// ```
/// use compat::{Backend, Config};
///
/// compat::configure(Config::default().backends([Backend::Host]).no_cache())?;
/// # Ok::<(), compat::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a configuration does nothing until it is given to `configure`"]
pub struct Config {
    backends: Option<Vec<Backend>>,
    selector: Option<String>,
    check: bool,
    pose: Option<String>,
    no_sub_groups: bool,
    cache: CacheDirectory,
    dump_directory: Option<PathBuf>,
    default_device: Option<Choice>,
}

#[derive(Clone, Debug, Default)]
enum CacheDirectory {
    #[default]
    Standard,
    At(PathBuf),
    Off,
}

impl Config {
    /// The backends to use, in order of preference, like `COMPAT_BACKEND`.
    pub fn backends(self, backends: impl IntoIterator<Item = Backend>) -> Self {
        Self { backends: Some(backends.into_iter().collect()), ..self }
    }

    /// The devices to list, like `COMPAT_DEVICE_SELECTOR`.
    pub fn selector(self, selector: impl Into<String>) -> Self {
        Self { selector: Some(selector.into()), ..self }
    }

    /// Whether the host device checks every kernel, like `COMPAT_CHECK`.
    pub fn check(self, check: bool) -> Self {
        Self { check, ..self }
    }

    /// Puts first, as the default, a host device that poses as the named [`DeviceProfile`], like
    /// `COMPAT_POSE`.
    pub fn pose(self, profile: impl Into<String>) -> Self {
        Self { pose: Some(profile.into()), ..self }
    }

    /// Whether devices keep their sub-groups and matrix shapes, like `COMPAT_SUB_GROUPS`.
    pub fn sub_groups(self, used: bool) -> Self {
        Self { no_sub_groups: !used, ..self }
    }

    /// Where compiled kernels are kept, like `COMPAT_CACHE_DIR`.
    pub fn cache_dir(self, directory: impl Into<PathBuf>) -> Self {
        Self { cache: CacheDirectory::At(directory.into()), ..self }
    }

    /// Keeps no compiled kernels on disk, like `COMPAT_CACHE_DIR=off`.
    pub fn no_cache(self) -> Self {
        Self { cache: CacheDirectory::Off, ..self }
    }

    /// Where each generated kernel's source is written, like `COMPAT_DUMP_DIR`.
    pub fn dump_dir(self, directory: impl Into<PathBuf>) -> Self {
        Self { dump_directory: Some(directory.into()), ..self }
    }

    /// The device that every thread starts with, in place of device 0.
    pub fn default_device(self, device: impl DeviceChoice) -> Self {
        Self { default_device: Some(device.choice()), ..self }
    }
}

/// Sets the process's configuration. It is an error once the devices have been listed, which the
/// first call that needs a device does.
pub fn configure(config: Config) -> Result<()> {
    let mut slot = CONFIG.lock();
    if !registry::listed().is_empty() {
        let reason = "the devices are already listed; call it before any other function".into();
        return Err(Error::InvalidConfig { setting: "configure".into(), reason });
    }
    Settings::new(config.clone())?;
    *slot = Some(config);
    Ok(())
}

/// A configuration with the environment applied.
pub(super) struct Settings {
    pub backends: Option<Vec<Backend>>,
    pub selector: Option<Selector>,
    /// Whether the environment, rather than the program, chose the two above.
    pub from_environment: bool,
    pub check: bool,
    pub pose: Option<&'static DeviceProfile>,
    pub sub_groups: bool,
    pub cache: KernelCache,
    profile: Option<Report>,
    pub default_device: Option<Choice>,
}

impl Settings {
    pub fn current() -> Result<Self> {
        Self::for_devices(CONFIG.lock().clone().unwrap_or_default())
    }

    /// Also starts the profiler if they ask for it, since it must be on before a device is made.
    pub fn for_devices(config: Config) -> Result<Self> {
        let settings = Self::new(config)?;
        settings.profile.as_ref().map_or(Ok(()), profile::start)?;
        Ok(settings)
    }

    fn new(config: Config) -> Result<Self> {
        let selector = |text: Option<String>, setting| {
            text.map(|text| Selector::parse(&text, setting)).transpose()
        };
        let configured = (config.backends, selector(config.selector, "Config::selector")?);
        if let Some(Choice::Selector(text)) = &config.default_device {
            Selector::parse(text, "Config::default_device")?;
        }
        const SELECTOR: &str = "COMPAT_DEVICE_SELECTOR";
        let set = (parsed("COMPAT_BACKEND", parse_backends)?, selector(word(SELECTOR), SELECTOR)?);
        let from_environment = set.0.is_some() || set.1.is_some();
        let (backends, selector) = if from_environment { set } else { configured };

        let cache = match path("COMPAT_CACHE_DIR")? {
            Some(Some(directory)) => CacheDirectory::At(directory),
            Some(None) => CacheDirectory::Off,
            None if switch("COMPAT_CACHE_DIR") == Some(true) => CacheDirectory::Standard,
            None => config.cache,
        };
        const DUMP: &str = "COMPAT_DUMP_DIR";
        if switch(DUMP) == Some(true) {
            let reason = "it names a directory, such as `./kernels`, and is no switch".into();
            return Err(Error::InvalidConfig { setting: DUMP.into(), reason });
        }
        let dump_directory = path(DUMP)?.unwrap_or(config.dump_directory);
        let directory = match cache {
            CacheDirectory::Standard => dirs::cache_dir().map(|base| base.join("compat")),
            CacheDirectory::At(directory) => Some(directory),
            CacheDirectory::Off => None,
        };

        let profile = match path(profile::VARIABLE)? {
            Some(file) => file.map(Report::TableAndTrace),
            None => (switch(profile::VARIABLE) == Some(true)).then_some(Report::Table),
        };

        let invalid = |reason| Error::InvalidConfig { setting: "Config::pose".into(), reason };
        let configured_pose = config.pose.map(|name| DeviceProfile::find(&name).map_err(invalid));
        let configured_pose = configured_pose.transpose()?;
        let set_pose = parsed("COMPAT_POSE", parse_pose)?;
        Ok(Self {
            backends,
            selector,
            from_environment,
            check: parsed("COMPAT_CHECK", parse_switch)?.unwrap_or(config.check),
            pose: set_pose.unwrap_or(configured_pose),
            sub_groups: parsed("COMPAT_SUB_GROUPS", parse_switch)?.unwrap_or(!config.no_sub_groups),
            cache: KernelCache { directory, dump_directory },
            profile,
            default_device: config.default_device.filter(|_| set_pose.flatten().is_none()),
        })
    }
}

/// A variable in lower case with no spaces; `None` if that leaves nothing.
fn word(name: &str) -> Option<String> {
    Some(canonical(&env::var_os(name)?.to_string_lossy())).filter(|word| !word.is_empty())
}

/// The variable as on or off, if it is either.
fn switch(name: &str) -> Option<bool> {
    word(name).and_then(|word| if word == "none" { Some(false) } else { parse_switch(&word).ok() })
}

/// A variable that holds a path, whose case and inner spaces matter, or else turns one off.
fn path(name: &str) -> Result<Option<Option<PathBuf>>> {
    let (Some(value), Some(_)) = (env::var_os(name), word(name)) else { return Ok(None) };
    if let Some(is_on) = switch(name) {
        return Ok((!is_on).then_some(None));
    }
    let path =
        PathBuf::from(value.to_str().map(|text| OsString::from(text.trim())).unwrap_or(value));
    // A shell leaves the tilde alone inside quotes, and a file of variables always does.
    let Ok(within_home) = path.strip_prefix("~") else { return Ok(Some(Some(path))) };
    let reason = "it starts with `~`, and there is no home directory".into();
    let home = dirs::home_dir().ok_or(Error::InvalidConfig { setting: name.into(), reason })?;
    Ok(Some(Some(home.join(within_home))))
}

fn parsed<T>(name: &str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>> {
    let value = word(name).map(|word| parse(&word)).transpose();
    value.map_err(|reason| Error::InvalidConfig { setting: name.into(), reason })
}

fn parse_backends(list: &str) -> Result<Vec<Backend>, String> {
    list.trim_matches(',').split(',').map(parse_backend).collect()
}

fn parse_pose(word: &str) -> Result<Option<&'static DeviceProfile>, String> {
    match word == "none" || parse_switch(word) == Ok(false) {
        true => Ok(None),
        false => DeviceProfile::find(word).map(Some),
    }
}

fn parse_switch(word: &str) -> Result<bool, String> {
    match word {
        "1" | "true" | "on" | "yes" => Ok(true),
        "0" | "false" | "off" | "no" => Ok(false),
        _ => Err(format!("`{word}` is neither 1 nor 0")),
    }
}
