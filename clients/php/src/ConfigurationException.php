<?php

declare(strict_types=1);

namespace Keysieve;

/** keysieve refused the token, or does not know the guard. Nothing is protected until that is mended. */
final class ConfigurationException extends \RuntimeException
{
}
