<?php

declare(strict_types=1);

namespace Keysieve;

/** The token, a guard's name or another setting is wrong. Nothing is protected until that is mended. */
final class ConfigurationException extends \RuntimeException
{
}
